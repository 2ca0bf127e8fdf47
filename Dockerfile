# Not yet built or run: see docs/operations.md.
FROM python:3.11-slim

WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home --uid 10001 runcompare \
    && install --directory --owner runcompare /data

USER 10001
# Holds runcompare.toml, and the SQLite file unless DATABASE_URL names PostgreSQL.
WORKDIR /data
VOLUME /data
EXPOSE 3000
CMD ["runcompare", "serve", "--host", "0.0.0.0"]
