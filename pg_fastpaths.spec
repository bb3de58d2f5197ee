# This spec follows the layout of the PGDG repository, so it needs that repository's packages of PostgreSQL.
# Build it with: rpmbuild -bb --define 'pgmajorversion 18' pg_fastpaths.spec
%{!?pgmajorversion: %global pgmajorversion 18}
%{!?pginstdir: %global pginstdir /usr/pgsql-%{pgmajorversion}}
%global sname pg_fastpaths

Name:           %{sname}_%{pgmajorversion}
Version:        0.3.0
Release:        1%{?dist}
Summary:        Names the cause of a slow, full or stuck PostgreSQL server
License:        PostgreSQL
# "make dist" writes this file.
Source0:        %{sname}-%{version}.zip

BuildRequires:  gcc-c++ >= 11 make unzip postgresql%{pgmajorversion}-devel krb5-devel openssl-devel
BuildRequires:  boost-devel >= 1.74 ncurses-devel sqlite-devel >= 3.34
# On RHEL and its rebuilds, these come from EPEL.
BuildRequires:  cli11-devel >= 2.1 fmt-devel >= 8 json-devel >= 3.10 date-devel
Requires:       postgresql%{pgmajorversion}-server

%description
pg_fastpaths keeps a history of what each PostgreSQL process does, and names
the cause, the culprit and a safe action for an incident. It also counts
fast-path lock overflows exactly. Its program pg_fastps needs no connection.

%prep
%setup -q -n %{sname}-%{version}

%build
%make_build PG_CONFIG=%{pginstdir}/bin/pg_config CC=gcc CXX=g++ \
  OPTIMIZE='%{optflags}' CLI_LDFLAGS='%{?build_ldflags}'

%install
make install DESTDIR=%{buildroot} PG_CONFIG=%{pginstdir}/bin/pg_config CC=gcc CXX=g++
install -D -m 644 docs/pg_fastps.1 %{buildroot}%{pginstdir}/share/man/man1/pg_fastps.1

%files
%license LICENSE
%doc README.md CHANGELOG.md docs monitoring completion
%{pginstdir}/bin/pg_fastps
%{pginstdir}/lib/%{sname}.so
%{pginstdir}/share/extension/%{sname}.control
%{pginstdir}/share/extension/%{sname}--*.sql
%{pginstdir}/share/man/man1/pg_fastps.1*
