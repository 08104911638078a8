from corellium_mcp.cli import main

main()
