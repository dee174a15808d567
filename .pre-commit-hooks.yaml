- id: whypending
  name: whypending check
  description: Fails a commit that would leave a release's pods Pending.
  entry: whypending check --format text
  language: python
  files: \.(ya?ml|json|gotmpl|tpl|env)$|(^|/)Kustomization$
  require_serial: true
