# Every step, key and word of a suite file, and each form of a sweep. Nothing here is run.
version: 1
suite:
  { name: specimen, description: text, version: text, release_id: text,
    requirement_ids: [text], risk_ids: [text], tags: [text] }

tests:
  - name: every step
    description: text
    test_case_id: text
    requirement_ids: [text]
    risk_ids: [text]
    tags: [text]
    steps:
      - flash:
          node: real
          artifact: ""
      - reset: { node: real }
      - sleep_ms: 1
      - send_uart: { node: real, transport: console, data: text }
      - expect_uart: { node: real, transport: console, contains: text, within_ms: 1 }
      - expect_uart: { transport: console, regex: text }
      - gpio_set: { node: real, line: out, value: true }
      - gpio_get: { node: real, line: in, expect: true }
      - gpio_expect: { node: real, line: in, value: true, within_ms: 1 }
      - gpio_wait_edge: { node: real, line: in, edge: both, within_ms: 1 }
      - gpio_wait_edge: { line: in, edge: rising }
      - gpio_wait_edge: { line: in, edge: falling }
      - power_set: { resource: command, outlet: main, state: true }
      - power_cycle: { resource: command, outlet: main, off_ms: 1, on_settle_ms: 1 }
      - power_expect: { resource: command, outlet: main, state: true }

      - fault_inject_power_glitch: &power
          <<: &fault
            recovery:
              { type: uart, node: real, transport: console, send: text, expect_contains: text, within_ms: 1,
                retry_interval_ms: 1, watchdog_contains: text, boot_contains: text, require_boot: true,
                health_check: true }
            revive: [sleep_ms: 1]
            after: { marker: text, steps: [sleep_ms: 1], within_ms: 1, delay_ms: 1 }
          resource: command
          outlet: main
          off_ms: 1
      - fault_inject_power_glitch: { <<: *power, off_ms: &list [1, 2] }
      - fault_inject_power_glitch: { <<: *power, off_ms: &range { from: 1, to: 2, step: 1 } }
      - fault_inject_power_glitch: { <<: *power, after: &listed { marker: text, delay_ms: *list } }
      - fault_inject_power_glitch: { <<: *power, after: &ranged { marker: text, delay_ms: *range } }

      - fault_inject_gpio_glitch: &gpio
          { <<: *fault, node: real, line: out, restore_value: true, pulse_value: false, duration_ms: 1 }
      - fault_inject_gpio_glitch: { <<: *gpio, duration_ms: *list }
      - fault_inject_gpio_glitch: { <<: *gpio, duration_ms: *range }
      - fault_inject_gpio_glitch: { <<: *gpio, after: *listed }
      - fault_inject_gpio_glitch: { <<: *gpio, after: *ranged }

      - fault_inject_uart_noise: &noise
          { <<: *fault, node: real, transport: console, data: "ff", repeat: 1, inter_write_delay_ms: 1 }
      - fault_inject_uart_noise: { <<: *noise, after: *listed }
      - fault_inject_uart_noise: { <<: *noise, after: *ranged }
