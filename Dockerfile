FROM python:3.13-slim

COPY requirements.txt /source/
RUN pip install --no-cache-dir --requirement /source/requirements.txt
COPY . /source
RUN pip install --no-cache-dir --no-deps /source \
    && rm -r /source \
    && useradd --create-home rotwatch \
    && install -d -o rotwatch /data

USER rotwatch
ENV ROTWATCH_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
CMD ["rotwatch", "serve", "--host", "0.0.0.0"]
