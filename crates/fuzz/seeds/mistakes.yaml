workflow:
  name: é
  tasks:
{% for i in range(n) %}{% set j = i + 1 %}
  - name: t{{ j }}
    imge: x
    resources: {memory: {{ j }}GB, cpu: 2}
    command: ls {{output}}
{%- endfor %}
default-values: {n: 2}
