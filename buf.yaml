version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  # The messages also travel over HTTP, so they are not named after the RPC.
  except: [RPC_REQUEST_STANDARD_NAME, RPC_RESPONSE_STANDARD_NAME]
breaking:
  use: [WIRE_JSON]
