"""Django's settings, read from the environment. docs/settings.md lists the variables."""

import os
import secrets
from collections import ChainMap
from datetime import timedelta
from importlib.metadata import distribution
from urllib.parse import parse_qsl, urlencode, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from gridclust.database import PROCESS_NAME as PROCESS_NAME
from gridclust.database import database_settings
from gridclust.home import Home, cache_folder

HOME = Home.from_environment()
_given = environ.FileAwareMapping()  # NAME_FILE names a file that holds NAME.
_stack = HOME.addresses()
if _given.get("DATABASE_URL", "").strip() not in ("", _stack.get("DATABASE_URL")):
    _stack = {}  # Another database is meant, so the stack in this home is not the one.
_variables = ChainMap(_stack, _given)


def _url(name: str, *schemes: str) -> str:
    value = _variables.get(name, "").strip()
    if value and not value.startswith(schemes):
        raise ImproperlyConfigured(f"{name} must start with {' or '.join(schemes)}")
    return value


def _verified(redis_url: str) -> str:
    """Celery checks no certificate unless the URL asks it to. The URL's own options stand."""
    address, _, query = redis_url.partition("?")
    if not address.startswith("rediss://"):
        return redis_url
    options = {"ssl_cert_reqs": "required"} | dict(parse_qsl(query))
    if options["ssl_cert_reqs"] != "none":
        options.setdefault("ssl_check_hostname", "true")
    return f"{address}?{urlencode(options)}"


def _number(name: str, default: int) -> int:
    value = _variables.get(name, "").strip() or str(default)
    if not value.isdecimal() or not int(value):
        raise ImproperlyConfigured(f"{name} must be a whole number above 0")
    return int(value)


# Where the services are. The first two are empty when no stack is running and none is named.
DATABASE_URL = _url("DATABASE_URL", "postgres://", "postgresql://")
REDIS_URL = _verified(_url("REDIS_URL", "redis://", "rediss://"))
SPARK_MASTER_URL = _url("SPARK_MASTER_URL", "spark://", "local") or None
SITE_URL = _url("SITE_URL", "http://", "https://").rstrip("/") or "http://127.0.0.1:8000"
PUBLIC_URL = _url("PUBLIC_URL", "http://", "https://").rstrip("/")
# The live stream and analyses each hold their Spark cores for good, so neither may take them all.
SPARK_CORES = str(_number("SPARK_CORES", max(1, (os.cpu_count() or 1) // 2)))
WORKER_TIMEOUT_SECONDS = _number("WORKER_TIMEOUT_SECONDS", 15)
MIN_FREE_MB = _number("MIN_FREE_MB", 64)
SWEEP_SECONDS = 5
ENGINE = "spark" if SPARK_MASTER_URL else "local"
UPLOAD_DIR = HOME.folder("uploads") if DATABASE_URL else HOME.path / "uploads"

# The installed package may be read-only, and a new home should not compile the kernels again.
os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_folder() / "numba"))

INSTALLED_APPS = [
    "gridclust",
    "dashboard",
    "workers",
    "reports",
    "clustering",
    "metering",
    "django.contrib.admin.apps.SimpleAdminConfig",  # Loaded with the URLs, which commands skip.
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "gridclust.security.ContentSecurityPolicy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "dashboard.access.gates.template_context",
            ]
        },
    }
]
ROOT_URLCONF = "gridclust.urls"
ASGI_APPLICATION = "gridclust.asgi.application"
STATIC_URL = "/static/"
STATICFILES_DIRS = [("plotly", str(distribution("plotly").locate_file("plotly/package_data")))]
TIME_ZONE = "UTC"
USE_I18N = False

# Requests
MAX_FRAME_BYTES = 32 * 2**20
DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_FRAME_BYTES  # A POST takes the same bodies as the socket.
DATA_UPLOAD_MAX_NUMBER_FILES = 500  # Each holds a file descriptor, of which 1,024 are usual.
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700

# Postgres
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {"default": database_settings(DATABASE_URL or "postgres://no-stack.invalid/gridclust")}

# Valkey holds nothing that matters. A publish/subscribe layer keeps its groups in the web server,
# which subscribes again when Valkey comes back empty.
CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL}
}
CHANNEL_LAYERS = {
    "default": {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        # Messages cross Valkey's numbered databases, so the number is part of their name.
        "CONFIG": {"hosts": [REDIS_URL], "prefix": f"gridclust{urlsplit(REDIS_URL).path}"},
    }
}

# Security
DEBUG = False
SECRET_KEY = _variables.get("SECRET_KEY") or (
    HOME.secret("django", 64) if DATABASE_URL else secrets.token_hex(32)
)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
ALLOWED_HOSTS += [host for url in (SITE_URL, PUBLIC_URL) if (host := urlsplit(url).hostname)]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
if PUBLIC_URL.startswith("https://"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = [r"^healthz$", r"^metrics$"]  # Monitors call the server directly.
    # Believed from any address, as a client that lies only spares itself the redirect.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

CSRF_FAILURE_VIEW = "dashboard.managing.account.stale_form"
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "streams"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{rule}Validator"}
    for rule in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_TEMPLATE = "access/locked_out.html"
# By name alone a stranger could lock anyone out; by address alone, one person a whole office.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True  # It would grow without limit.

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "format": "%(asctime)s %(levelname)s %(name)s: %(message)s",
            "datefmt": "%Y-%m-%dT%H:%M:%SZ",
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": _variables.get("LOG_LEVEL", "").upper() or "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "NOTSET"},
        # A 404, a refused token or a 503 while starting is not news.
        "django.request": {
            "level": "ERROR",
            "filters": [lambda record: getattr(record, "status_code", None) != 503],
        },
    },
}
