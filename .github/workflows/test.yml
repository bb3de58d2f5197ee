name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        postgres: [15, 16, 17, 18]
    container:
      image: postgres:${{ matrix.postgres }}-bookworm
      options: --init --shm-size=1g --cap-add=SYS_PTRACE --security-opt seccomp=unconfined
    env:
      PG_CONFIG: /usr/lib/postgresql/${{ matrix.postgres }}/bin/pg_config
      WERROR: -Werror
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y --no-install-recommends postgresql-server-dev-${{ matrix.postgres }}
      - run: ./dev test
      - if: matrix.postgres == 15
        run: ./dev lint
