# shellcheck shell=bash
# Compiles the kernels with a real run-time compiler. Source it after vendor-files.sh.

# kernels_of FILE prints the names that the Go code will ask the file's module for.
kernels_of() {
  local file=${1##*/}
  sed -nE "s/^KERNEL\((\w+),.*/${file%.cu}_\1/p" "$1"
}

# compiles FOLDER OPTION COMMAND... requires that COMMAND, a built compile.c and its
# library, compiles every file without a warning and exports each of its kernels.
compiles() {
  local image=$1/image log=$1/log option=$2 file kernel count
  shift 2
  need readelf
  for file in gpu/internal/native/kernels/*.cu; do
    if ! "$@" "$option" < "$file" > "$image" 2> "$log" || [[ -s $log ]]; then
      die "$file with $option: $(< "$log")"
    fi
    readelf --syms --wide "$image" > "$log" 2> /dev/null
    count=0
    for kernel in $(kernels_of "$file"); do
      grep -Eq " FUNC +GLOBAL .* $kernel\$" "$log" || die "$file with $option lacks $kernel"
      count=$((count + 1))
    done
    ((count > 0)) || die "$file has no line that begins with KERNEL("
    echo "ok  $file with $option: $count kernels"
  done
}
