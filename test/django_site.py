"""Runs the database work of a small Django site for a few seconds: migrations, logins, sessions and permissions.

The arguments are the socket directory and the port of a pooler. Each request opens its own connection and runs in one
transaction, as with Django's default CONN_MAX_AGE and with ATOMIC_REQUESTS.
"""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone

USER_COUNT = 200
THREAD_COUNT = 4
SECONDS = 5


def serve_request(user_number):
    from django.contrib.auth.models import User
    from django.contrib.sessions.backends.db import SessionStore

    with transaction.atomic():
        user, _ = User.objects.get_or_create(username=f"user{user_number}")
        user.get_all_permissions()
        user.last_login = timezone.now()
        user.save(update_fields=["last_login"])
        session = SessionStore()
        session["user"] = user.pk
        session.create()
        list(User.objects.order_by("-last_login")[:20])
    connection.close()


def serve_requests(seed):
    user_numbers = random.Random(seed)
    deadline = time.monotonic() + SECONDS
    count = 0
    while time.monotonic() < deadline:
        serve_request(user_numbers.randrange(USER_COUNT))
        count += 1
    return count


database = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "HOST": sys.argv[1], "PORT": sys.argv[2]}
settings.configure(
    DATABASES={"default": database | {"DISABLE_SERVER_SIDE_CURSORS": True}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"],
    SECRET_KEY="test",
    USE_TZ=True,
)
django.setup()
call_command("migrate", verbosity=0)
with ThreadPoolExecutor(THREAD_COUNT) as pool:
    print(sum(pool.map(serve_requests, range(THREAD_COUNT))), "requests")
