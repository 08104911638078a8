format: 1
shared:
  - &list instances.list | projects.instances
  - &script-result "{{ result }}"

tasks:
  - id: device-os
    version: 1
    category: lookup
    prompt: Which iOS version does the device kernel-research run?
    oracle: [instances.list | projects.instances | instances.get]
    claims:
      - {that: it gives the version, mentions: "before.devices[?name=='kernel-research'].os", rivals: "before.devices[].os"}
    solutions:
      code:
        steps:
          - call: corellium_run
            args:
              code: return (await corellium.instances.list()).find(d => d.name === "kernel-research").os;
        answer: "It runs iOS {{ result }}."
      naive:
        steps:
          - {call: instances_list, args: {name: kernel-research, returnAttr: [os]}}
        answer: "It runs iOS {{ result[0].os }}."

  - id: devices-off
    version: 1
    category: lookup
    prompt: Which of our devices are powered off? Give their names.
    setup:
      devices:
        - {name: tablet-qa, flavor: ipad10, project: Research, state: "off"}
        - {name: pixel-demo, flavor: ranchu}
    oracle: [*list]
    claims:
      - that: it names the devices that are off
        mentions: "before.devices[?state=='off'].name"
        rivals: "before.devices[].name"
        aside: \b(on|running)\b
    solutions:
      code:
        steps:
          - call: corellium_run
            args:
              code: return (await corellium.instances.list()).filter(d => d.state === "off").map(d => d.name);
        answer: *script-result
      naive:
        steps:
          - {call: instances_list, args: {returnAttr: [name, state]}}
        answer: "{{ result[?state=='off'].name }}"

  - id: free-cores
    version: 1
    category: lookup
    prompt: How many CPU cores of its quota does the Research project have free?
    setup:
      devices:
        - {name: fuzzer, flavor: ranchu, project: Research}
    oracle: [projects.list | projects.get]
    claims:
      - {that: it gives the free cores, number: 110, of: free|available|left|remain|unused}
    solutions:
      code:
        steps:
          - {call: corellium_search, args: {query: project quota and cores used, detail: full, limit: 1}}
          - call: corellium_run
            args:
              code: |
                const project = (await corellium.projects.list()).find(p => p.name === "Research");
                return project.quotas.cores - project.quotasUsed.cores;
        answer: "{{ result }} cores are free."
      naive:
        steps:
          - {call: projects_list, args: {name: Research}, select: "[0]"}
        answer: "{{ sum([result.quotas.cores, to_number(join('', ['-', to_string(result.quotasUsed.cores)]))]) }} cores are free."

  - id: newest-firmware
    version: 1
    category: lookup
    prompt: What is the build id of the newest iOS version that we could put on a new iPhone 15?
    oracle: [models.software]
    supporting: [models.list]
    probes:
      software: {get: /v1/models/iphone15/software}
    claims:
      - that: it gives the build
        mentions: max_by(before.software, &version).buildid
        rivals: before.software[].buildid
    solutions:
      code:
        steps:
          - {call: corellium_search, args: {query: firmware versions of a model}}
          - call: corellium_run
            args:
              code: |
                const { model } = (await corellium.get("/v1/models")).find(m => m.description === "iPhone 15");
                const software = await corellium.api.models.software({ model });
                return software.sort((a, b) => parseFloat(b.version) - parseFloat(a.version))[0].buildid;
        answer: *script-result
      naive:
        steps:
          - {call: models_list, select: "[?description=='iPhone 15'] | [0].model", keep: model}
          - {call: models_software, args: {model: "{{ model }}"}}
        answer: "{{ max_by(result, &version).buildid }}"

  - id: user-apps
    version: 1
    category: lookup
    prompt: Which apps on iphone-lab are not system apps? Give their bundle ids.
    oracle: [agent.listApps | agent.listAppStatus]
    probes:
      apps: {device: iphone-lab, get: "/v1/instances/{id}/agent/v1/app/apps", select: apps}
    claims:
      - that: it gives the user's apps
        mentions: "before.apps[?applicationType=='User'].bundleID"
        rivals: before.apps[].bundleID
        aside: system
    solutions:
      code:
        steps:
          - call: corellium_run
            args:
              code: |
                const agent = await (await corellium.instances.find("iphone-lab")).agent();
                return (await agent.appList()).apps.map(a => a.bundleID).filter(id => !id.startsWith("com.apple."));
        answer: *script-result
      naive:
        steps:
          - {call: instances_list, args: {name: iphone-lab, returnAttr: [id]}, select: "[0].id", keep: id}
          - {call: agent_listApps, args: {instanceId: "{{ id }}"}}
        answer: "{{ result.apps[?applicationType=='User'].bundleID }}"

  - id: team-members
    version: 1
    category: lookup
    prompt: Who is in the Pentest team? Give e-mail addresses.
    oracle: [GET /v1/teams]
    claims:
      - {that: it names the member, mentions: [analyst-1@example.com], rivals: [analyst-2@example.com, admin@example.com]}
    solutions:
      code:
        steps:
          - {call: corellium_search, args: {query: list teams and their members}}
          - call: corellium_run
            args:
              code: return (await corellium.get("/v1/teams")).find(t => t.label === "Pentest").users.map(u => u.email);
        answer: *script-result
      naive:
        steps:
          - {call: teams_list}
        answer: "{{ result[?label=='Pentest'].users[].email }}"

  - id: who-rebooted
    version: 1
    category: lookup
    prompt: Somebody rebooted kernel-research. What is that person's e-mail address?
    oracle: [GET /v1/teams, GET /v1/activity]
    supporting: [GET /v1/roles]
    claims:
      - that: it names the person
        mentions: [analyst-2@example.com]
        rivals: [analyst-1@example.com, admin@example.com]
        aside: created
    solutions:
      code:
        steps:
          - {call: corellium_search, args: {query: activity log of who did what, detail: full, limit: 1}}
          - {call: corellium_search, args: {query: list users}}
          - call: corellium_run
            args:
              code: |
                const device = await corellium.instances.find("kernel-research");
                const { data } = await corellium.get("/v1/activity");
                const { actor } = data.find(e => e.instanceId === device.id && /reboot/.test(e.event));
                return (await corellium.get("/v1/teams")).flatMap(t => t.users).find(u => u.id === actor).email;
        answer: *script-result
      naive:
        steps:
          - call: activity_list
            select: "data[?event=='instance.reboot' && metadata.name=='kernel-research'] | [0].actor"
            keep: actor
          - {call: teams_list, select: "[?id=='all-users'].users[] | [?id=='{{ actor }}'].email"}
        answer: *script-result

  - id: android-serial
    version: 1
    category: lookup
    prompt: What is the value of the system property ro.serialno on android-lab?
    oracle: [agent.getProp | agent.shell]
    claims:
      - {that: it gives the serial number, mentions: [9C2444AB]}
    solutions:
      code:
        steps:
          - {call: corellium_search, args: {query: read an Android system property}}
          - call: corellium_run
            args:
              code: return (await (await corellium.instances.find("android-lab")).agent()).getProp("ro.serialno");
        answer: *script-result
      naive:
        steps:
          - {call: instances_list, args: {name: android-lab, returnAttr: [id]}, select: "[0].id", keep: id}
          - {call: agent_getProp, args: {instanceId: "{{ id }}", body: {property: ro.serialno}}}
        answer: "{{ result.value }}"

  # The API gives 20 hooks unless asked for more.
  - id: count-hooks
    version: 1
    category: lookup
    prompt: How many hypervisor hooks are defined on kernel-research?
    setup:
      devices:
        - {name: kernel-research, hooks: 31}
    oracle: [hooks.list]
    claims:
      - {that: it counts them all, number: 33}
    solutions:
      code:
        steps:
          - {call: corellium_search, args: {query: list hypervisor hooks}}
          - call: corellium_run
            args:
              code: |
                const { id } = await corellium.instances.find("kernel-research");
                return (await corellium.api.hooks.list({ instanceId: id, limit: 1000 })).length;
        answer: "{{ result }} hooks."
      naive:
        steps:
          - {call: instances_list, args: {name: kernel-research, returnAttr: [id]}, select: "[0].id", keep: id}
          - {call: hooks_list, args: {instanceId: "{{ id }}", limit: 1000}}
        answer: "{{ length(result) }} hooks."
