from corellium_spec.wrappers_generator.outputs import generate

for path, text in generate().items():
    path.write_text(text, encoding="utf-8")
    print(f"Wrote {path}")
