#!/bin/bash
# Writes ckd.8 and ckctl.1 from the programs' help texts, and ckd.conf.5 from ckd.conf.
#
# usage: man.sh CKD CKCTL
set -euo pipefail
ckd=$1 ckctl=$2
version=$("$ckd" --version)
export LC_ALL=C

page() { help2man --no-info --source "$version" "$@"; }
see_also() { printf '.SH "SEE ALSO"\n%s, and the manual in share/doc/ckd.\n' "$1"; }

{
    page --section 8 --name "share this machine's GPUs among processes" "$ckd"
    see_also 'ckd.conf(5), ckctl(1)'
} >ckd.8

# argp's headings become subsections, and its common options are given once.
headings() { sed -zE 's/\n\.(IP|PP)\n([^\n.]+):\n/\n.SS "\2"\n/g'; }
common='/^\.SS "Common options"/,/^Give a short usage/'
{
    page --name 'inspect, time and check a ckd daemon' "$ckctl" | headings
    for command in $("$ckctl" --help | sed -nE 's/^  ([a-z]+) {2,}[A-Z].*/\1/p'); do
        echo ".SH \"CKCTL ${command^^}\""
        page --help-option "$command --help" "$ckctl" | headings |
            sed -e '1,/^\.SH SYNOPSIS/d' -e "${common}d" -e 's/^\.SH DESCRIPTION/.PP/'
    done
    see_also 'ckd(8)'
} >ckctl.1

{
    sed -n 's/^\.TH CKD "8"\(.*\) "[^"]*"$/.TH CKD.CONF "5"\1 "File Formats"/p' ckd.8
    printf '.SH NAME\nckd.conf \\- the settings of ckd\n.SH DESCRIPTION\n'
    printf '.I /etc/ckd/ckd.conf\nis shipped as follows.\n.PP\n.nf\n'
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e 's/^/\\\&/' "$(dirname "$0")/ckd.conf"
    echo .fi
    see_also 'ckd(8)'
} >ckd.conf.5
