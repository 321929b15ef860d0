site_name: labelwise
use_directory_urls: false  # So that site/index.html works with no server
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # They would come from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]
extra_css: [site.css]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Contents: index.md
  - your-images.md
  - How to: [tag.md, label.md, decisions.md, predict.md, audit.md, convert.md, review.md, compare.md, serving.md, experiments.md, extending.md]
  - Reference:
      [tables.md, exports.md, data.md, images.md, splits.md, training.md, runs.md, report.md, app.md, api.md, architecture.md]
  - Method: [method.md, names.md, uncertainty.md, calibration.md, audit-details.md, ood.md, data-checks.md, results.md, performance.md]
