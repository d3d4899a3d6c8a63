#!/bin/sh
# Makes a private authority and one key that it signs: sh make-keys.sh FOLDER
# Whoever holds node.key can run code on the cluster and read what passes through it.
set -eu
umask 077
mkdir "$1"
cd "$1"
key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1825"
openssl req -x509 $key -subj "/CN=paci cluster" -keyout ca.key -out ca.crt \
    -addext "keyUsage=critical,keyCertSign"
openssl req -x509 $key -subj "/CN=paci node" -keyout node.key -out node.crt -CA ca.crt -CAkey ca.key \
    -addext "basicConstraints=critical,CA:FALSE"
rm ca.key  # so that no other key can ever be signed
