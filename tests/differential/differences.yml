# The cases and expressions in which dshplay does not do what Ansible does.
# `refused` is a part of its error. `listed` is a part of the list in docs/from-ansible.md, and comes with our result.

a_fact_that_is_lacking: {refused: does not have Ansible's 'ansible_mounts'}
a_fact_with_a_fallback: {refused: does not have Ansible's 'ansible_service_mgr'}
a_group_that_is_not_there: {refused: no host or group is called 'staging'}
condition_in_braces: {refused: "this condition gives text, not true or false"}
debug_of_a_name_in_a_variable: {refused: is written without braces}
handlers_in_a_block: {refused: a handler cannot be a block}
header_with_the_template_s_name: {refused: does not have Ansible's 'template_path'}
later_host_s_fact: {refused: has no attribute 'x'}
optional_variables_file: {refused: does not take 'ignore_errors'}
role_that_shares_its_defaults: {refused: has no 'public'}
skip_a_host_early: {refused: has only flush_handlers and noop}
variables_from_a_directory: {refused: has no 'dir'}
"' true' | bool": {refused: is neither true nor false}
"'maybe' | bool": {refused: is neither true nor false}
"'2024-03-01 00:00:00' | to_datetime is defined": {refused: No filter named 'to_datetime'}
"lookup('env', 'UNSET')": {refused: the environment variable UNSET is not set}
"now().year > 2000": {refused: does not have Ansible's 'now'}

failed_play_leaves_files: {listed: A play is a transaction, outcome: {out: {}}}
file_made_and_then_looked_up: {listed: as they were before the run, outcome: {said: {localhost: [false]}}}
file_with_a_secret: {listed: A secret makes a file private, outcome: {out: {a: "600 '8f3a91c2d7e54b60'"}}}
written_through_a_link: {listed: A link is followed, outcome: {out: {a: "644 'new'", link: -> a}}}
word_as_a_whole_text: {listed: stays that text, outcome: {out: {a: "644 'no'"}}}
fact_without_gathering: {listed: Facts need no gathering, outcome: {said: {localhost: [true]}}}
touch_to_say_so: {listed: "`state: touch` leaves times alone", outcome: {changed: {}}}
retry_until_the_file_is_there:
  listed: An `until` that never holds
  outcome: {said: {localhost: [[2, true, 1, true]]}}
copy_an_empty_directory:
  listed: Ansible's `copy` misses
  outcome: {changed: {localhost: 1}, out: {empty: 755 dir}}
dry_run_of_a_command:
  listed: counts a `command` as changed
  outcome: {said: {localhost: [false]}, changed: {localhost: 1}}
debug_undefined_key:
  listed: Messages are in dshplay's words
  outcome: {said: {localhost: [{groups.nope: "<< error 1 - 'dict object' has no attribute 'nope' >>"}]}}
shell_comment_with_a_quote:
  listed: a lone quote in a script's comment
  outcome: {succeeds: true, changed: {localhost: 1}, out: {a: "644 '1\\n'"}}
condition_that_is_no_boolean:
  listed: a list or a number as a condition
  outcome: {succeeds: true, said: {localhost: [a]}}
role_includes_another:
  listed: A few things run that Ansible refuses
  outcome: {succeeds: true, said: {localhost: [outer play inner outer, inner]}}
handler_uses_a_later_fact:
  listed: a template keeps its last newline
  outcome: {out: {a: "644 \"['b', 'c']\\n\""}}
template_of_one_number: {listed: a template keeps its last newline, outcome: {out: {a: "644 '3080\\n'"}}}
output_with_odd_ends:
  listed: A command's lines end in
  outcome: {said: {localhost: [["a\nb\n\n c ", [a, b, "", " c "], e]]}}
"[3, 1] | union([2])": {listed: keep the order of their input, value: [3, 1, 2]}
? >-
  'a: 010\nb: 1_000\nc: 1e3\nd: 0x10\ne: 1:30' | replace('\n', '%c' % 10) | from_yaml
: {listed: YAML 1.2, value: {a: 10, b: "1_000", c: 1000.0, d: 16, e: "1:30"}}
