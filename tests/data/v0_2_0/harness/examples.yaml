- task: Read a.txt.
  files:
    a.txt: |
      one
      two
  turns:
  - action: read("a.txt")
    thought: Look.
    observation: |-
      one
      two
  - action: finish("two")
