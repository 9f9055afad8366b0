# A seed for the fuzzer: the steps that the console's suite lacks.
tests:
  - name: plain steps
    steps:
      - reset:
      - send_uart: { transport: console, data: "PING\n" }
      - expect_uart: { transport: console, regex: "PO+NG", within_ms: 100 }
      - gpio_set: { line: sensor_alert, value: true }
      - gpio_get: { line: led, expect: no }
      - gpio_expect: { line: led, value: 1 }
      - gpio_wait_edge: { line: led, edge: rising }
      - power_set: { resource: supply, outlet: main, state: off }
      - sleep_ms: 20
      - power_cycle: { resource: supply, outlet: main, off_ms: 10, on_settle_ms: 5 }
      - power_expect: { resource: supply, outlet: main, state: on }
