site_name: Shapes
site_description: A dice-and-cards race, and a reinforcement learning environment that knows the right answer.
use_directory_urls: false # so that the pages also open from a folder
exclude_docs: |
  /*.py
  __pycache__/
not_in_nav: /source/
watch: [README.md, CHANGELOG.md]
hooks: [docs/site_hooks.py]

# With strict, each of these fails the build.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the reader's own fonts, so that nothing comes from another host
  logo: images/icon.svg
  favicon: images/icon.svg
  features: [navigation.sections, navigation.footer, content.code.copy, toc.follow]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: white}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: black}
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search

# The README's table of pages has the same order.
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Use the environment:
      - rules.md
      - environments.md
      - playing.md
      - strategy.md
  - Train:
      - training.md
      - pretrained.md
      - libraries.md
      - models.md
      - sweeps.md
  - Evaluate:
      - evaluating.md
      - grading.md
      - research.md
      - comparing.md
      - generalisation.md
  - Methods:
      - training-methods.md
      - solver-methods.md
      - benchmarks.md
  - Reference:
      - commands.md
      - api.md
      - config.md
      - formats.md
      - architecture.md
      - CHANGELOG.md
