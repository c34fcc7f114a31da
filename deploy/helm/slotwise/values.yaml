# Built from deploy/Dockerfile, and pushed to a registry of yours.
image:
  repository: slotwise
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
  # For the server and the agent. Tasks' Pods use this image too, with agent.tasks.podTemplate's.
  pullSecrets: []

server:
  enabled: true
  # More than one needs PostgreSQL and S3, and no volume. One leads, and the others are not ready.
  replicas: 1
  # The address that people use, such as https://slotwise.example.org.
  publicUrl: ""
  # The addresses or networks of the ingress controller's Pods.
  trustedProxies: []
  # A Secret whose keys become the server's environment: SLOTWISE_DATABASE, SLOTWISE_OBJECTS,
  # SLOTWISE_SECRET_KEY and AWS_….
  environmentSecret: ""
  # The data folder. Turn it off only when that Secret names a database, a bucket and a key.
  volume:
    enabled: true
    size: 100Gi
    storageClass: ""
    existingClaim: ""
  # For an S3 role. The server itself asks nothing of Kubernetes, and gets no token for it.
  serviceAccountName: ""
  service:
    type: ClusterIP
    port: 7420
  # Serves publicUrl's host. The controller must pass WebSockets, and bodies of 256 MiB.
  ingress:
    enabled: false
    className: ""
    annotations: {}
    tlsSecret: ""
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []

agent:
  enabled: true
  # As the agent and tasks' Pods reach it. By default, this release's server.
  serverUrl: ""
  # The PEM certificate of a private authority that signed the server's.
  authority: ""
  # A Secret whose key `token` is a join token. The agent waits for it. By default, RELEASE-agent.
  tokenSecret: ""
  # The nodes to present, as `kubectl --selector` takes them. By default, all.
  nodes: ""
  tasks:
    # By default, RELEASE-tasks. The agent can read any Secret there by way of a Pod, so keep it apart.
    namespace: ""
    createNamespace: true
    # "baseline" rules out groups that span nodes, hostNetwork, mounts, privileged and RDMA.
    podSecurity: privileged
    # For shared volumes, so it must give ReadWriteMany. By default, the cluster's.
    storageClass: ""
    # What each task's Pod starts from. Its containers are `task` and `sidecar`.
    podTemplate:
      spec:
        tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
  # The agent's credential, and its record of its Pods.
  volume:
    size: 1Gi
    storageClass: ""
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
