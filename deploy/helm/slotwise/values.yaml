# Built from deploy/Dockerfile, and pushed to a registry of yours.
image:
  repository: slotwise
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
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
