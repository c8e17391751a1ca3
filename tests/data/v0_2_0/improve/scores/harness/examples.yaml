- task: What is key5 in a.ini? Write the answer to out.txt.
  turns:
  - action: |-
      answer = lookup("a.ini", "key5")
      finish(answer, "out.txt")
