"""A play takes one request to its host, and no question back, unless the controller needs one of the host's values."""

import pytest
from support import differential

from dshplay.fleet.transport import Transport

PLAY = """
- hosts: localhost
  roles: [r]
  handlers: [{name: h, debug: {msg: "{{ said.rc }}"}}]
  tasks:
  - {command: echo a, register: said, until: said.rc == 0, notify: h}
  - set_fact: {names: "{{ said.stdout_lines + [ansible_system] }}"}
  - {template: {src: t.j2, dest: "out/{{ item }}"}, loop: "{{ names }}", when: "item != lookup('env', 'FOO')"}
  - {block: [{fail: }], rescue: [{debug: {msg: "{{ ansible_failed_task.name }}"}}]}
  - {include_tasks: a.yml, loop: [1, 2]}
"""
FILES = {
    "t.j2": "{{ item }} {{ ansible_os_family }}",
    "a.yml": "- debug: {msg: '{{ said.stdout }}'}",
    "roles/r/tasks/main.yml": "- {stat: {path: '{{ ansible_user_dir }}'}, register: own}\n- include_vars: v.yml",
    "roles/r/vars/v.yml": "x: 1",
}


@pytest.mark.parametrize(
    ("more", "expected"),
    # A late include may define any variable, so the handler is late too.
    [("", ["play"]), ("  - include_tasks: '{{ said.stdout }}.yml'", ["play", "ask", "ask"])],
    ids=["nothing late", "a late include"],
)
def test_a_play_is_one_trip_unless_a_step_is_late(monkeypatch, tmp_path, more, expected):
    ask_one = Transport.ask_one

    def note(word):
        with open(tmp_path / "trips", "a") as file:  # the run is in another process
            print(word, file=file)

    def counted(self, target, request, emit):
        def hear(event):
            if event["event"] == "ask":
                note("ask")
            return emit(event)

        note(request[0])
        return ask_one(self, target, request, hear)

    monkeypatch.setattr(Transport, "ask_one", counted)
    outcome, output = differential.with_dshplay(
        differential.Case("trips", "", {"site.yml": PLAY + more, **FILES}), True
    )
    assert outcome["succeeds"], output
    assert (tmp_path / "trips").read_text().split() == expected
