# The course map: each notebook in order, the lessons that it needs, and planned minutes of study.
# `live` is the minutes of model time in the lesson's recordings; a test compares the two.
01_model_plus_harness: {title: "01 · Model plus harness", needs: "", minutes: 75, live: 8}
02_chain_of_thought: {title: "02 · Chain of thought", needs: "01", minutes: 60, live: 6}
03_react: {title: "03 · ReAct", needs: "02", minutes: 75, live: 4}
homework/hw1: {title: "Homework 1 · A loop that survives its model", needs: "01–03", minutes: 120}
04_memory: {title: "04 · Memory", needs: "03", minutes: 90, live: 3}
05_tool_design: {title: "05 · Tool design", needs: "04", minutes: 90, live: 7}
06_instructions_and_context: {title: "06 · Instructions and context", needs: "03", minutes: 75, live: 6}
homework/hw2: {title: "Homework 2 · Within the context budget", needs: "04–06", minutes: 120}
07_workflows: {title: "07 · Workflows", needs: "04", minutes: 75, live: 5}
08_feedback_loops: {title: "08 · Feedback loops", needs: "07", minutes: 75, live: 5}
09_planning: {title: "09 · Planning", needs: "04", minutes: 90, live: 4}
10_many_agents: {title: "10 · Many agents", needs: "07", minutes: 60, live: 10}
11_evaluating_agents: {title: "11 · Evaluating agents", needs: "04", minutes: 75, live: 3}
homework/hw3: {title: "Homework 3 · Loops that stop, and comparisons that hold", needs: "07–11", minutes: 120}
12_improving_with_scores: {title: "12 · Improving a harness with scores", needs: "11", minutes: 90, live: 17}
13_improving_without_answers: {title: "13 · Improving without answers", needs: "07, 12", minutes: 90, live: 11}
14_in_production: {title: "14 · In production", needs: "04", minutes: 75, live: 2}
homework/hw4: {title: "Homework 4 · A harness of your own", needs: "12–14", minutes: 180}
15_learning_in_the_weights: {title: "15 · Learning in the weights", needs: "02", minutes: 75, live: 5}
