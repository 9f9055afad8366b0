# The built-in bench: the console firmware on Glitchwright's own emulator.
version: 1
bench:
  name: virtual-console
nodes:
  dut:
    virtual: { firmware: images/robust-O2-cortex-m3.elf, hold_up_ms: 5 }
    flash: { backend: virtual, artifact: images/robust-O2-cortex-m3.elf }
    reset: { method: virtual }
    transports:
      console: { backend: virtual_uart }
    gpio:
      sensor_alert: { backend: virtual_gpio, line: 0, direction: output }
      led: { backend: virtual_gpio, line: 0, direction: input }
resources:
  supply:
    kind: power_controller
    driver:
      type: virtual
      outlets: { main: dut }
safety:
  fault_injection:
    enabled: true
    power: [{ resource: supply, outlet: main, max_off_ms: 1000 }]
    gpio: [{ node: dut, line: sensor_alert, max_duration_ms: 100 }]
    uart: [{ node: dut, transport: console, max_total_bytes: 256 }]
