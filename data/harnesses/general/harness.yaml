version: 1
format: blocks
context: by_type
tools:
- sql
- cite
- search
- read
- write
- edit
- replace_function
nearest_examples: 3
preview_files: true
retries: 10
max_steps: 10
max_tokens: 30000
reply_tokens: 320
