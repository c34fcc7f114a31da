pools:
- name: lab
  description: "Rack 4: the old machines"
  currency: EUR
  default_platform: "4090"
  default_resources: {cpu: 0.5, memory: 1536Mi, storage: 2Gi, gpu: 0.25}
  max_task_resources: {cpu: 64, gpu: 8}
  max_gpus_per_user: 12
  gpu_sharing: true
  default_time_limit: 1h30m
  max_queue_limit: 2d
  max_retries: 0
  node_loss_grace: 45s
  usage_half_life: 7d
  topology_keys: [rack]
  run_as: submitter
  platforms:
  - name: "4090"
    match: {gpu_model: RTX 4090, labels: {rack: "4"}}
    rates: {gpu_hour: 1.5, cpu_hour: 0.000001}
    environment: {DEBUG: "no", EMPTY: ""}
    default_mounts: [/data, {source: /a, target: /b, writable: true}]
    allowed_mounts: [{source: /scratch, writable: true}]
    slots: |
      SLOT_TYPE_1 = cpus = 50%, GPUs = auto
      NUM_SLOTS_TYPE_1 = 2
  teams:
  - {name: vision, gpu_quota: 16, may_borrow: false, monthly_budget: 1200.50, over_budget: refuse}
nodes:
- name: n1.lab
  pool: lab
  cpu: 8
  memory: 64Gi
  labels: {rack: "4"}
  numa:
  - {id: 0, cpus: 0-3, memory: 32Gi}
  - {id: 1, cpus: "4,5-7", memory: 32Gi}
  siblings: [0-1, 2-3]
  gpus:
  - {uuid: GPU-a, model: RTX 4090, memory: 24Gi, numa: 0, nvlinks: {GPU-b: 2}}
  - {uuid: GPU-b, model: RTX 4090, capability: "8.9", bus_id: "0000:91:00.0", nvswitches: {s: 1}}
running:
- {node: n1.lab, team: vision, priority: LOW, cpu: 1, memory: 1Gi, gpu: 1, ends_in: 2h}
