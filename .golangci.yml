version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nilnesserr
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # The layers of docs/architecture.md. Each rule keeps a layer from those below it.
    depguard:
      rules:
        ui:
          files: ["${base-path}/{acceptance,node,catalog,seeddir,link,relay,attestation,configs,internal}/**"]
          deny: [{pkg: moot/ui}]
        acceptance:
          files: ["${base-path}/{node,catalog,seeddir,link,relay,attestation,configs,internal}/**"]
          deny: [{pkg: moot/acceptance}]
        node:
          files: ["${base-path}/{node,catalog,seeddir,link,relay,attestation,configs,internal}/**"]
          deny: [{pkg: moot/node$}]
        api:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**", "${base-path}/node/{ops,delivery,gateway,tools,team,round,sensorium,mail,permit,corpus,room,federation,agent,attachment,inquirium}/**"]
          deny: [{pkg: moot/node/api}]
        ops:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**", "${base-path}/node/{delivery,gateway,tools,team,round,sensorium,mail,permit,corpus,room,federation,agent,attachment,inquirium}/**"]
          deny: [{pkg: moot/node/ops}]
        gateway:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**", "${base-path}/node/{tools,team,round,sensorium,mail,permit,corpus,room,federation,agent,attachment,inquirium}/**"]
          deny: [{pkg: moot/node/gateway}]
        delivery:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**", "${base-path}/node/{tools,team,round,sensorium,mail,permit,corpus,room,federation,agent,attachment,inquirium}/**"]
          deny: [{pkg: moot/node/delivery}]
        tools:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**", "${base-path}/node/{team,round,sensorium,mail,permit,corpus,room,federation,agent,attachment,inquirium}/**"]
          deny: [{pkg: moot/node/tools}]
        team:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**", "${base-path}/node/{round,sensorium,mail,permit,corpus,room,federation,agent,attachment,inquirium}/**"]
          deny: [{pkg: moot/node/team}]
        round:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**", "${base-path}/node/{sensorium,mail,permit,corpus,room,federation,agent,attachment,inquirium}/**"]
          deny: [{pkg: moot/node/round}]
        sensorium:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**", "${base-path}/node/{mail,permit,corpus,room,federation,agent,attachment,inquirium}/**"]
          deny: [{pkg: moot/node/sensorium}]
        mail:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**", "${base-path}/node/{permit,corpus,room,federation,agent,attachment,inquirium}/**"]
          deny: [{pkg: moot/node/mail}]
        permit:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**", "${base-path}/node/{corpus,room,federation,agent,attachment,inquirium}/**"]
          deny: [{pkg: moot/node/permit}]
        facts:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**", "${base-path}/node/{agent,attachment,inquirium}/**"]
          deny: [{pkg: moot/node/corpus}, {pkg: moot/node/room}, {pkg: moot/node/federation}]
        agent:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**", "${base-path}/node/{attachment,inquirium}/**"]
          deny: [{pkg: moot/node/agent}]
        inquirium:
          files: ["${base-path}/{catalog,seeddir,link,relay,attestation,configs,internal}/**"]
          deny: [{pkg: moot/node/attachment}, {pkg: moot/node/inquirium}]
        network:
          files: ["${base-path}/{attestation,configs,internal}/**"]
          deny: [{pkg: moot/catalog}, {pkg: moot/seeddir}, {pkg: moot/link}, {pkg: moot/relay}]
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Tests, and the kits that only they import, run whole nodes.
      - {linters: [depguard], path: '_test\.go$|test/'}
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  build-tags:
    - dist
    - hardening
    - harnesses
    - hosts
    - quality
    - servers
    - simulation
    - soak
  allow-serial-runners: true
