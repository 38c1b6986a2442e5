name: sample
protocol: genetlink-legacy
version: 3
definitions:
  - {name: longest, type: const, value: 8}
  - {name: mode, type: enum, value-start: 2, entries: [slow, {name: fast, value: 7}, warp]}
  - name: head
    type: struct
    members:
      - {name: port, type: u16, byte-order: big-endian}
attribute-sets:
  - name: main
    attributes:
      - {name: id, type: u8, checks: {min: 3, max: longest}}
      - {name: mode, type: u32, enum: mode, value: 5}
      - {name: modes, type: u32, enum: mode, enum-as-flags: true}
      - {name: key, type: binary, checks: {exact-len: longest - 1}}
      - {name: child, type: nest, nested-attributes: part, multi-attr: true}
  - name: part
    subset-of: main
    attributes: [{name: mode}, {name: child}]
operations:
  enum-model: directional
  fixed-header: head
  list:
    - name: get
      attribute-set: main
      do: {request: {value: 4, attributes: [id]}}
      dump:
    - {name: changed, notify: get}
    - name: set
      attribute-set: main
      do: {request: {attributes: [id, mode, modes, key, child]}}
