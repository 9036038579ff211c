# tools/build_collection.py adds the version, which is dshplay's.
namespace: dshplay
name: dsh
description: Change DeepSeek Harness hosts as one transaction, without losing their agents' work
readme: README.md
authors: [the dshplay authors]
license: [MIT, BSD-3-Clause, ISC] # ours, and those of the libraries in engine/lib
tags: [ai, application, linux]
repository: ""
