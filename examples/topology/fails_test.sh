#!/bin/sh
# Runs a topology_test whose job has a mistake, and passes if that test fails for it.
output=$("$1")
status=$?
echo "$output"
[ "$status" = 1 ] && echo "$output" | grep -qF 'warning [tensor-crosses-islands]'
