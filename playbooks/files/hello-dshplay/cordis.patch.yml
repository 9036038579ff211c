- insert:
    - id: hello
      name: hello-dshplay
      config:
        greeting: Hello
        audience: world
