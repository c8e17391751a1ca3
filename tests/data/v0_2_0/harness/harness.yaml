version: 1
format: react
tools:
- read
- write
nearest_examples: 1
preview_files: true
retries: 2
temperature: 0.5
max_steps: 4
max_tokens: 9000
reply_tokens: 120
observation_chars: 800
history_chars: 3000
