site_name: predecide
site_description: From data to a decision
use_directory_urls: false  # so that site/index.html opens without a server

theme:
  font: false  # no fonts from the network
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - admonition
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters:  # private names, and methods that only the library itself calls
              - "!^_"
              - "!^(report|chart|charts|panel|figures|columns|facts|cells|by_area|ranked|describe|in_words|of)$"
              - "!^(checked|summary|level_in_words|width|curve|typical_size)$"
            docstring_options: {returns_multiple_items: false}
            heading_level: 2
            inherited_members: [fit, from_summary]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Contents: index.md
      - Ten minutes to a report: start.md
      - Read your file: files.md
      - Large data: scale.md
      - Pictures, reports and saved results: results.md
      - Coming from R: from-r.md
  - What comes next?:
      - The next observations: predict.md
      - Limits that will hold: intervals.md
      - Results with non-detects: monitoring.md
      - Rows in time order: time.md
      - Groups and batches: pooling.md
      - A response from predictors: regression.md
      - A chance from predictors: yes-or-no.md
      - Counts from predictors: count-regression.md
      - Several measurements together: several-measurements.md
      - Other families: other-shapes.md
      - A family of your own: own-family.md
      - Without a prior: without-a-prior.md
  - Quality and reliability:
      - Is anything new out of line?: new-rows.md
      - Process capability: capability.md
      - Acceptance sampling: acceptance.md
      - The setting that hits a target: control.md
      - When will they fail?: reliability.md
      - Life under stress: accelerated-life.md
      - When to replace: replacement.md
      - Shelf life: shelf-life.md
  - What should I do?:
      - The action that costs least: decide.md
      - Decisions from draws: draws.md
      - The better group or treatment: compare.md
      - The winner of each A/B test: experiments.md
      - Is more data worth it?: more-data.md
      - The size of a study, and when to stop: trials.md
      - Two-arm trials: two-arms.md
      - The districts that get the money: small-areas.md
  - What does this reading mean?:
      - A test result: screening.md
      - Where to cut a marker: cutoffs.md
      - The class of a unit: classification.md
      - The true value behind a reading: calibration.md
  - Can I rely on it?:
      - A backtest on your own data: backtest.md
      - The default model, and warnings: auto.md
      - Choosing a model: choosing-a-model.md
      - Odd rows: odd-rows.md
      - Changing an assumption: perturb.md
      - Do the probabilities come true?: trust.md
  - Reference:
      - The command line: command-line.md
      - Python:
          - Models and priors: api/models.md
          - Fits and distributions: api/fits.md
          - Decisions and comparisons: api/decisions.md
          - Tests, classes and studies: api/diagnosis.md
          - Checks, files and results: api/checks.md
      - From the books to the calls: books.md
      - Where we differ from the books: differences.md
      - Limits: limits.md
      - Speed: speed.md
      - Architecture: architecture.md
