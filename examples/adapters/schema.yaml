metrics:
  - {name: exact_match, display_name: Exact match, lower_is_better: false}
  - {name: rating, display_name: Judge's rating, lower_is_better: false}
perturbations: []
metric_groups:
  - name: score
    display_name: Score
    hide_win_rates: true
    metrics: [{name: "${main_name}", split: test}]
run_groups:
  - name: examples
    display_name: Examples
    category: All scenarios
    subgroups: [record_questions, two_turns, minimal_pairs, examiner]
  - name: record_questions
    display_name: Record questions
    metric_groups: [score]
    environment: {main_name: exact_match}
  - name: two_turns
    display_name: Two turns
    metric_groups: [score]
    environment: {main_name: rating}
  - name: minimal_pairs
    display_name: Minimal pairs
    metric_groups: [score]
    environment: {main_name: exact_match}
  - name: examiner
    display_name: Examiner
    metric_groups: [score]
    environment: {main_name: exact_match}
