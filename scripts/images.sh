# Makes the tests' images out of this machine's own programs, so that no registry is needed.

need_busybox() {
    [ -x /bin/busybox ] && ! ldd /bin/busybox >/dev/null 2>&1 || apt_install busybox-static
}

# shell_root FOLDER: busybox, and the users root and app.
shell_root() {
    mkdir -p "$1"/{bin,etc,tmp}
    chmod 1777 "$1/tmp"
    cp /bin/busybox "$1/bin"
    chroot "$1" /bin/busybox --install -s /bin
    printf 'root:x:0:0::/root:/bin/sh\napp:x:1234:1234::/tmp:/bin/sh\n' >"$1/etc/passwd"
}

# add_libraries FOLDER PROGRAM...: the shared libraries that they load.
add_libraries() {
    ldd "${@:2}" | grep -o '/[^ :]*\.so[^ :]* ' | sort -u | xargs cp -L --parents -t "$1"
}

add_python() {
    local python library
    python=$(readlink -f /usr/bin/python3)
    library=/usr/lib/${python##*/}
    add_libraries "$1" "$python" "$library"/lib-dynload/*.so
    tar -c "$python" /usr/bin/python3 "$library" /usr/lib/python3/dist-packages/pip* 2>/dev/null |
        tar -x -C "$1"
    ln -s python3 "$1/usr/bin/python"
}

# With /postgres/start, which takes the variables and the folder that the official image does.
add_postgres() {
    local home=${postgres_bin%/bin} data=/var/lib/postgresql/data
    local files=("$postgres_bin"/{initdb,postgres,pg_isready} "$home"/lib/{plpgsql,dict_snowball}.so)
    add_libraries "$1" "${files[@]}"
    cp -rL --parents "${files[@]}" "/usr/share/postgresql/${home##*/}" -t "$1"
    cp -L --parents /usr/share/zoneinfo/UTC "$1"
    install -d -o 1234 -m 700 "$1"{$data,/var/run/postgresql}
    ln -s "$postgres_bin" "$1/postgres"
    cat >"$1$postgres_bin/start" <<END
#!/bin/sh -e
if [ ! -e $data/PG_VERSION ]; then
    echo "\$POSTGRES_PASSWORD" >/tmp/password
    initdb --no-sync --no-locale -E UTF8 -U "\$POSTGRES_USER" --pwfile /tmp/password $data
    echo "CREATE DATABASE \$POSTGRES_USER" | postgres --single -D $data postgres
    echo 'host all all all scram-sha-256' >$data/pg_hba.conf
fi
exec postgres -D $data -h '*'
END
    chmod +x "$1$postgres_bin/start"
}

# A registry at 127.0.0.1:5000, for the login given here.
start_registry() {
    htpasswd -Bbn tester registry-password >"$scratch/htpasswd"
    cat >"$scratch/registry.yml" <<END
version: 0.1
storage: {filesystem: {rootdirectory: $scratch/registry}}
http: {addr: "127.0.0.1:5000"}
auth: {htpasswd: {realm: tests, path: $scratch/htpasswd}}
END
    serve registry 'curl -s 127.0.0.1:5000' docker-registry serve "$scratch/registry.yml"
}

# image_archive NAME FOLDER CONFIG: writes what `docker save` would. CONFIG is the image's, in JSON.
image_archive() {
    local parts machine
    parts=$(mktemp -d)
    machine=$(uname -m)
    case $machine in x86_64) machine=amd64 ;; aarch64) machine=arm64 ;; esac
    tar -C "$2" -cf "$parts/layer" .
    printf '{"os": "linux", "architecture": "%s", "config": %s, "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}' \
        "$machine" "$3" "$(openssl dgst -sha256 -r "$parts/layer" | cut -d' ' -f1)" >"$parts/config"
    printf '[{"RepoTags": ["%s"], "Config": "config", "Layers": ["layer"]}]' "$1" >"$parts/manifest.json"
    tar -C "$parts" -c manifest.json config layer
    rm -r "$parts"
}
