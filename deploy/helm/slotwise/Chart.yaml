apiVersion: v2
name: slotwise
description: A portal for a team's GPU machines, and the agent that runs its jobs on this cluster
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
