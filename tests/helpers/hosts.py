"""A web server on loopback that answers as the publishers' hosts do, with faults on request.

Under `url` it is a mirror, so the shipped datasets' own addresses reach it as `/host/path`.
"""

import hashlib
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

PAGE = 3  # entries, whatever size is asked for


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        path = unquote(address.path).strip("/")
        server.requests.append(path)
        file = server.files.get(path, server.folder / path)
        if server.faults[path]:
            server.faults[path].pop(0)(self, file)
        elif path in server.pages:
            page = server.pages[path](dict(parse_qsl(address.query)))
            self.answer((page if isinstance(page, str) else json.dumps(page)).encode())
        elif file.is_file():
            self.answer(file.read_bytes())
        else:
            self.answer(b"<html>Not found</html>", 404)

    do_HEAD = do_GET

    def answer(self, body, status=200, length=None, **headers):
        """With `length=False` only closing the connection ends the body."""
        self.send_response(status)
        if length is not False:
            headers["Content-Length"] = len(body) if length is None else length
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def log_message(self, *_):
        pass


def md5(file):
    return hashlib.md5(file.read_bytes()).hexdigest()


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def files_in(tree):
    files = (file for file in sorted(tree.rglob("*")) if file.is_file())
    return {file.relative_to(tree).as_posix(): file for file in files}


class Server(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.host = folder, f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.requests, self.files, self.pages, self.faults = [], {}, {}, defaultdict(list)
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # a client that hangs up

    def plain(self, address, tree):
        self.files |= {f"{address}/{path}": file for path, file in files_in(tree).items()}

    def sha256sums(self, address, tree):
        self.plain(address, tree)
        text = "".join(f"{sha256(file)} {path}\n" for path, file in files_in(tree).items())
        self.pages[f"{address}/SHA256SUMS.txt"] = lambda _: text

    def figshare(self, address, tree):
        """A file saved as `ID_name` is listed as `name`, as one that was uploaded twice is."""
        entries = []
        for number, (path, file) in enumerate(files_in(tree).items()):
            number, name = path.split("_") if "_" in path else (number, path)
            link = f"ndownloader.figshare.com/files/{number}"
            self.files[link] = file
            facts = {"size": file.stat().st_size, "computed_md5": md5(file)}
            entries.append(
                {"id": int(number), "name": name, "download_url": f"https://{link}"} | facts
            )
        self.pages[address] = lambda query: entries[PAGE * (int(query["page"]) - 1) :][:PAGE]

    def osf(self, address, tree, folder=None):
        entries = []
        for entry in sorted((folder or tree).iterdir()):
            path = f"/{entry.relative_to(tree).as_posix()}"
            key = hashlib.md5(path.encode()).hexdigest()[:8]
            if entry.is_dir():
                self.osf(inner := f"{address}/{key}", tree, entry)
                related = {"files": {"links": {"related": {"href": f"https://{inner}/"}}}}
                entries.append({"attributes": {"kind": "folder"}, "relationships": related})
            else:
                self.files[f"osf.io/download/{key}"] = entry
                facts = {"kind": "file", "materialized_path": path, "size": entry.stat().st_size}
                facts["extra"] = {"hashes": {"md5": md5(entry), "sha256": sha256(entry)}}
                links = {"download": f"https://osf.io/download/{key}/"}
                entries.append({"attributes": facts, "links": links})

        def page(query):
            end = PAGE * (number := int(query.get("page", 1)))
            following = f"https://{address}/?page={number + 1}" if entries[end:] else None
            return {"data": entries[end - PAGE : end], "links": {"next": following}}

        self.pages[address] = page

    def zenodo(self, address, tree):
        entries = []
        for path, file in files_in(tree).items():
            self.files[link := f"{address}/files/{path}/content"] = file
            facts = {"size": file.stat().st_size, "checksum": f"md5:{md5(file)}"}
            entries.append({"key": path, "links": {"self": f"https://{link}"}} | facts)
        self.pages[address] = lambda _: {"files": entries}

    def dataverse(self, address, tree):
        host, _, doi = address.partition("/")
        entries = []
        for number, (path, file) in enumerate(files_in(tree).items()):
            self.files[f"{host}/api/access/datafile/{number}"] = file
            facts = {"filename": path, "filesize": file.stat().st_size, "md5": md5(file)}
            entries.append({"dataFile": {"id": number} | facts})
        answers = {f"doi:{doi}": {"data": {"latestVersion": {"files": entries}}}}
        self.pages[f"{host}/api/datasets/:persistentId"] = lambda q: answers[q["persistentId"]]

    def s3(self, address, tree):
        """Signals count as uploaded in parts, so their tags are no MD5."""
        self.plain(address, tree)
        bucket, _, folder = address.rpartition("/")
        entries = [
            f"<Contents><Key>{escape(f'{folder}/{path}')}</Key><Size>{file.stat().st_size}</Size>"
            f"<ETag>&quot;{f'{0:032}-2' if file.suffix == '.edf' else md5(file)}&quot;</ETag>"
            "</Contents>"
            for path, file in files_in(tree).items()
        ]

        def page(query):
            own = entries if (query["list-type"], query["prefix"]) == ("2", f"{folder}/") else []
            start = int(query.get("continuation-token", "+/=0").removeprefix("+/="))
            return (
                '<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
                f"<IsTruncated>{'true' if own[start + PAGE :] else 'false'}</IsTruncated>"
                f"<NextContinuationToken>+/={start + PAGE}</NextContinuationToken>"
                f"{''.join(own[start : start + PAGE])}</ListBucketResult>"
            )

        self.pages[bucket] = page
