name: finetune
image: python:3.13
resources:
  cpu: 6
  memory: 48
  gpu: {accelerator_count: 2, accelerator: a100}
replicas: 6
min_available: 3
config_map:
  PYTHON: 3.10
  PROMPT: "{{ question }}"
shared_volume: {size: 500MB, name: corpus}
dependencies:
- peft>=0.9
command: torchrun train.py --note 'a b'
time_limit: 2h
complete_when: lead
