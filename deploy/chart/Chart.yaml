apiVersion: v2
name: clawguest
description: The hub that shows why a coding agent in a pod has failed
type: application
version: 0.1.0
appVersion: 0.1.0-dev
