site_name: Gradus
site_description: Train reinforcement learning agents that generalise to unseen levels.
strict: true
use_directory_urls: false # The pages then also open from the disk, with no server.
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/repository_files.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The default fonts come from the network.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.escapeall
  - pymdownx.superfences:
      relaxed_headers: true # The tests find some blocks by a name after the language.
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false # Read the source, and import nothing.
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true

nav:
  - Overview: index.md
  - Start:
      - start/install.md
      - Tutorial: start/tutorial.md
      - start/python.md
      - start/glossary.md
  - How-to:
      - how-to/extending.md
      - how-to/own-environment.md
      - how-to/own-levels.md
      - how-to/reusing.md
      - how-to/own-trainer.md
      - how-to/evaluation.md
      - how-to/analysis.md
      - how-to/sweeps.md
      - how-to/reproduce.md
      - how-to/batched.md
      - how-to/gpu.md
      - how-to/shared-machines.md
  - Methods:
      - methods/plr.md
      - methods/paired.md
      - methods/curricula.md
      - methods/best.md
      - methods/traced.md
      - methods/cenie.md
      - methods/ncc.md
      - methods/degen.md
      - methods/walker.md
      - methods/hier.md
      - methods/doom.md
      - methods/learners.md
  - Reference:
      - reference/api.md
      - reference/flags.md
      - reference/commands.md
      - reference/run-folder.md
      - reference/grids.md
      - reference/mazes.md
      - reference/procgen.md
      - reference/results.md
      - reference/references.md
      - reference/speed.md
      - reference/architecture.md
  # docs/repository_files.py adds a last section, with CONTRIBUTING.md and CHANGELOG.md.
