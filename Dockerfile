# This file builds two images; docs/install.md says how to use them.
#   docker build .                      the official postgres image, with pg_fastpaths installed and preloaded
#   docker build --target extension .   only our files, in CloudNativePG's layout for extension volumes

# The base must be one of the official Debian images, such as postgres:17-bookworm.
ARG BASE=postgres:18-trixie

FROM $BASE AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
      g++ make "postgresql-server-dev-$PG_MAJOR" libkrb5-dev libboost-dev libcli11-dev libfmt-dev \
      nlohmann-json3-dev libncurses-dev libsqlite3-dev libhowardhinnant-date-dev
ARG OPTIMIZE=-O2
WORKDIR /source
COPY . .
# The libraries are linked into pg_fastps, because the image that mounts an extension volume may lack them.
RUN make -j"$(nproc)" install PG_CPPFLAGS=-DFMT_HEADER_ONLY \
      CLI_LIBS='-Wl,-Bstatic -lsqlite3 -lncursesw -ltinfo -Wl,-Bdynamic -lm' \
      bindir=/staged/bin pkglibdir=/staged/lib datadir=/staged/share

FROM scratch AS extension
COPY --from=build /staged /
COPY LICENSE /licenses/pg_fastpaths/LICENSE

FROM $BASE
COPY --from=build /staged/bin /usr/lib/postgresql/$PG_MAJOR/bin
COPY --from=build /staged/lib /usr/lib/postgresql/$PG_MAJOR/lib
COPY --from=build /staged/share /usr/share/postgresql/$PG_MAJOR
CMD ["postgres", "-c", "shared_preload_libraries=pg_fastpaths"]
