version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  # The messages also travel over HTTP, so they are not named after the RPC.
  # The stubs are a Go package of their own, so that the messages need no gRPC.
  except: [RPC_REQUEST_STANDARD_NAME, RPC_RESPONSE_STANDARD_NAME, PACKAGE_SAME_GO_PACKAGE]
breaking:
  use: [WIRE_JSON]
