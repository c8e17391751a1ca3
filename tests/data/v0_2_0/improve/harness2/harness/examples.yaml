- task: What is the net total of the amounts in cash.txt?
  turns:
  - action: run_script("total", "cash.txt")
- task: What is the highest bid in lot7.txt?
  turns:
  - action: run_script("highest", "lot7.txt")
- task: How many different customers are in door.txt?
  turns:
  - action: run_script("customers", "door.txt")
- task: Which item is sold most often in till.txt?
  turns:
  - action: run_script("most_often", "till.txt")
- task: What is the average order size in post.txt?
  turns:
  - action: run_script("average", "post.txt")
