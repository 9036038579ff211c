s: Hello World
n: 7
l: [3, 1, 2, 1]
k: [2, 5]
nested: [1, [2, [3, null]], 4]
d: {b: 2, a: 1}
deep: {x: {p: 1, l: [1, 2]}, y: 1}
people: [{name: ann, age: 30, keys: [k1, k2]}, {name: bob, age: 20, keys: [k3]}]
wipe: no
keep: On
switches: {a: off, b: [yes]}
nothing: null
half: {a: 1, b: "{{ nope }}"}
half_list: [1, "{{ nope }}"]
result: {changed: true, failed: false}
