{% macro size(n) %}{{ n * 2 }}Gi{% endmacro %}
{% set names = stages.split(",") | map("trim") | list %}
workflow:
  name: {{ title | lower | replace(" ", "-") }}
  timeout: {exec_timeout: {{ hours }}h}
  resources:
    default: &small {cpu: 1, memory: {{ size(2) }}, storage: 4 gi}
    large: {<<: *small, gpu: {{ 8 if wide else 1 }}}
  tasks:
  {% for name in names %}
  - name: {{ name }}
    image: {{ "%s:%d" | format(name, loop.index) }}
    resource: {{ "large" if loop.last else "default" }}
    command: [sh, -c]
    args:
    - |
      echo {{ options | tojson }} {{ title[1:3].upper() }} > {{ output }}/x
      {% raw %}echo ${#list} {{host:{% endraw %}{{ name }}}}
    {% if not loop.first %}
    inputs: [{task: {{ loop.previtem }}}]
    {% endif %}
    environment:
      {% for key, value in options.items() %}
      {{ key }}: "{{ value }}"
      {% endfor %}
  {% endfor %}
default-values:
  title: Two Steps
  stages: fetch, train
  hours: 2
  wide: true
  options: {RATE: 1.10, DAY: 2026-01-02}
