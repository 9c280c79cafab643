site_name: covsim
docs_dir: build/manual  # `make docs` lays the README, the manual and the reports out there as they are here
site_dir: build/site
use_directory_urls: false  # so that it can be read from the disk
theme:
  font: false
  features: [content.code.copy, navigation.sections]
validation:
  anchors: warn
  unrecognized_links: warn
not_in_nav: reports/*/*
exclude_docs: notes.md
nav:
  - README.md
  - How to:
      - docs/compare.md
      - docs/estimators.md
      - docs/tests.md
      - docs/own-code.md
      - docs/own-data.md
      - docs/models.md
      - docs/validate.md
      - docs/ci.md
      - docs/long-studies.md
      - docs/compiling.md
      - docs/coming-from.md
  - Look up:
      - docs/reference.md
      - docs/config.md
      - docs/components.md
      - docs/model-details.md
      - docs/results.md
      - docs/reports.md
      - docs/files.md
      - docs/audits.md
  - About:
      - reports/README.md
      - docs/speed.md
      - docs/architecture.md
      - CHANGELOG.md
markdown_extensions: [attr_list, pymdownx.highlight, pymdownx.superfences, {toc: {permalink: true, toc_depth: 3}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            # A component's parameters are its fields, which its signature does not show.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters: ["!^_"]
