# shellcheck shell=bash
# Every command has --help that names all its options, and bash completes them.
source tests/lib/shell.sh

# shellcheck disable=SC1090 # the program prints it
source <(aisle completion bash)

# completes WORD...: prints what bash would offer for the last.
completes() {
    local COMP_WORDS=(aisle "$@") COMP_CWORD=$# COMPREPLY
    _aisle aisle "${*: -1}"
    echo "${COMPREPLY[*]}"
}

commands=$(aisle --help | sed -n 's/^  \([a-z]*\) .*/\1/p' | xargs)
equal "$(completes '')" "$commands --dir --url --help --version"
for command in $commands; do
    help=$(aisle "$command" --help)
    matches "$help" "^Usage: aisle $command"
    equal "$(aisle help "$command")" "$help"
    matches "$(completes "$command" --)" '--dir --url --help$'
    for option in $(completes "$command" --); do
        matches "$help" "${option}[^a-z-]"
    done
done

equal "$(completes sta)" 'start status'
equal "$(completes -D somewhere --url = elsewhere de)" demo
equal "$(completes demo --scale 1 --s)" '--scale --seed'
equal "$(completes run --dialect te)" teradata
equal "$(completes run --dialect = d)" db2
equal "$(completes load table '')" ''
equal "$(completes -D '')" ''
equal "$(completes nonsense --)" ''
fails 'only for bash' aisle completion fish
[[ ! -e $AISLE_DIR ]]
