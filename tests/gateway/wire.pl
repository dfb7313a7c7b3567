#!/usr/bin/perl
# wire.pl SOCKET [PROTOCOL]: logs in, sends a whole conversation without waiting, and prints the server's answers.
# Each line of input is a message's type, a space and its body, in which \ooo is an octal byte.  A line that
# starts with "raw " is sent as it is.
use strict;
use warnings;
use IO::Socket::UNIX;

my ($path, $protocol) = @ARGV;
my $socket = IO::Socket::UNIX->new(Peer => $path) or die "$path: $!\n";
my $startup = pack('nn', split /\./, $protocol // '3.0') . "user\0postgres\0\0";
my $bytes = pack('N', 4 + length $startup) . $startup;

while (<STDIN>) {
    chomp;
    next unless length;
    s/\\([0-7]{1,3})/chr oct $1/ge;
    my ($type, $body) = /^(raw|.) ?(.*)/s;
    $bytes .= $type eq 'raw' ? $body : $type . pack('N', 4 + length $body) . $body;
}
print $socket $bytes;
$socket->shutdown(1);

my $started;
while (read $socket, my $header, 5) {
    my ($type, $length) = unpack 'aN', $header;
    read $socket, my $body, $length - 4;
    $body =~ s/([^ -~])/sprintf '\\%o', ord $1/ge;
    print "$type $body\n" if $started || $type =~ /[Ev]/;
    $started ||= $type eq 'Z';
}
