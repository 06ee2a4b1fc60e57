# A manifest must list its paths in order.
got=$(sh manifest.sh | tr '\n' ' ')
want=$(sh manifest.sh | LC_ALL=C sort | tr '\n' ' ')
echo "run: $RUN"
if [ "$got" = "$want" ]; then
	echo "PASS manifest"
else
	echo "got: $got"
	echo "want: $want"
	echo "FAIL manifest"
	exit 1
fi
