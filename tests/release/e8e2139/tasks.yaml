format: 1
tasks:
  - id: spare-state
    version: 1
    category: mine
    prompt: What state is iphone-spare in?
    oracle: [instances.list, instances.get]
    claims:
      - {that: it gives the state, mentions: "after.devices[?name=='iphone-spare'].state"}
    solutions:
      code:
        steps:
          - call: corellium_run
            args:
              code: return (await (await corellium.instances.find("iphone-spare")).get()).state;
        answer: "{{ result }}"
