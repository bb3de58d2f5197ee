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
  # These two have never been run.
  macos:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: brew install postgresql@18 boost cli11 fmt nlohmann-json howard-hinnant-date googletest gettext
      - run: |
          brew=$(brew --prefix)
          export PATH=$brew/opt/postgresql@18/bin:$PATH CPATH=$brew/include LIBRARY_PATH=$brew/lib
          # The server's headers include those of ICU, Kerberos and OpenSSL, which can be keg-only.
          for formula in $(brew deps --direct postgresql@18); do
            CPATH=$brew/opt/$formula/include:$CPATH
          done
          scripts/test_on_bsd.sh
  freebsd:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: vmactions/freebsd-vm@v1
        with:
          prepare: pkg install -y gmake postgresql18-server boost-libs cli11 libfmt nlohmann-json date sqlite3 googletest
          run: CPATH=/usr/local/include LIBRARY_PATH=/usr/local/lib MAKE=gmake scripts/test_on_bsd.sh
