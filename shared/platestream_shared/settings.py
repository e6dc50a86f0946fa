"""The settings that a flag, a variable or the site file can give. Each is declared only here."""

from pathlib import Path

from pydantic import Field, SecretStr

from platestream_shared.engines import Engine
from platestream_shared.results import Model

LOOPBACK = "127.0.0.1"
CPU_PROVIDER = "CPUExecutionProvider"


def variable_of(setting: str) -> str:
    return f"PLATESTREAM_{setting.upper()}"


class Settings(Model):
    engine: Engine = Field(Engine.FUSED, description="Which readers to use.")
    region: str | None = Field(None, description="Whose formats to expect: sk, eu, sk,cz ...")
    strict: bool = Field(False, description="Report only texts that fit a format.")
    threshold: int | None = Field(None, ge=0, le=255, description="A fixed level for binarize.")
    threads: int | None = Field(None, ge=1, le=256, description="Cores to use; all by default.")
    models: Path | None = Field(None, description="A folder of models to use.")
    formats: Path | None = Field(None, description="A folder of further plate formats.")
    provider: str = Field(CPU_PROVIDER, description="ONNX Runtime's execution provider.")
    redis: SecretStr | None = Field(None, description="The URL of Redis. `up` can run its own.")
    data_dir: Path = Field(Path("platestream-data"), description="Where state and passes are kept.")
    database: SecretStr | None = Field(
        None, description="The URL of PostgreSQL, in place of SQLite in --data-dir."
    )
    host: str = Field(LOOPBACK, description="The address to serve the API and the console on.")
    port: int = Field(8080, ge=1, le=65535, description="The port of the API and the console.")
    tls_certificate: Path | None = Field(None, description="Serve HTTPS, with this PEM file.")
    tls_key: Path | None = Field(None, description="The certificate's key, if it is not in there.")
    metrics_host: str = Field(LOOPBACK, description="The address to serve metrics on.")
    metrics_port: int | None = Field(None, ge=1, le=65535, description="Serve Prometheus metrics.")

    @property
    def console_url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls_certificate else 'http'}://{host}:{self.port}"

    @property
    def redis_url(self) -> str | None:
        return self.redis.get_secret_value() if self.redis else None

    @property
    def database_url(self) -> str | None:
        return self.database.get_secret_value() if self.database else None

    def as_flags(self) -> dict[str, object]:
        """The settings that were given, with their secrets in the open."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return {
            name: value.get_secret_value() if isinstance(value, SecretStr) else value
            for name, value in given.items()
            if name in Settings.model_fields and value is not None
        }
