version: 1
format: code
tools:
- lookup
- write
nearest_examples: 0
preview_files: false
retries: 0
temperature: 0.0
max_steps: 2
max_tokens: 20000
reply_tokens: 200
observation_chars: 1500
history_chars: 0
