#!/usr/bin/perl
# copy.pl SOCKET SEED ROUNDS: runs COPYs that are cut up and ended at random, and dies unless the table then has just
# the rows of those that finished.  It asks in a vendor's syntax, which only a gateway that has kept in step translates.
use strict;
use warnings;
use Digest::MD5 'md5_hex';
use IO::Select;
use IO::Socket::UNIX;

my ($path, $seed, $rounds) = @ARGV;
my ($socket, $backend, $key);
srand $seed;
$SIG{PIPE} = 'IGNORE';
END { kill CONT => $backend if $backend }

sub pick { $_[rand @_] }
sub message { $_[0] . pack('N', 4 + length $_[1]) . $_[1] }
sub connect_to_gateway { IO::Socket::UNIX->new(Peer => $path) or die "$path: $!\n" }

# A backend that is stopped goes on once everything between us is full.
sub put {
    my ($bytes) = @_;
    for (my $at = 0; $at < length $bytes;) {
        kill CONT => $backend if !IO::Select->new($socket)->can_write(0.02) && $backend;
        my $written = syswrite $socket, $bytes, length($bytes) - $at, $at;
        return unless defined $written || $!{EAGAIN};
        $at += $written // 0;
    }
}

sub get {
    my ($count) = @_;
    my $bytes = '';
    while (length $bytes < $count) {
        IO::Select->new($socket)->can_read(120) or die "no answer\n";
        sysread $socket, $bytes, $count - length $bytes, length $bytes or return;
    }
    return $bytes;
}

# The rows' first values, the tags and the SQLSTATEs, up to a message of this type or the connection's end.
sub answers_until {
    my @answers;
    while (my $header = get(5)) {
        my ($type, $length) = unpack 'aN', $header;
        my $body = get($length - 4);
        ($backend, $key) = unpack 'Na*', $body if $type eq 'K';
        push @answers, unpack 'x2 N/a', $body if $type eq 'D';
        push @answers, $body =~ /^(COPY \d+)/ if $type eq 'C';
        push @answers, $body =~ /\0C(\w{5})\0/ if $type eq 'E';
        last if $type eq $_[0];
    }
    return "@answers";
}

sub ask {
    put(message('Q', "$_[0]\0"));
    return answers_until('Z');
}

sub expect { $_[0] eq $_[1] or die "got \"$_[0]\", want \"$_[1]\"\n" }

sub log_in {
    my $startup = pack('N', 3 << 16) . "user\0postgres\0\0";
    $socket = connect_to_gateway();
    $socket->blocking(0);
    put(pack('N', 4 + length $startup) . $startup);
    expect(answers_until('Z'), '');
}

# Returns the messages, and where to cut them: mostly in or beside a header.
sub frame {
    my ($text) = @_;
    my @sizes = @{pick([8192], [0, 1, 90, 4091, 4092, 8192, 8192, 70000], [300, 5000], [1500000])};
    my ($bytes, $odds, @cuts) = ('', pick(0, 0.03, 0.3));
    for (my ($at, $size) = 0; $at < length $text; $at += $size) {
        $size = pick(@sizes);
        push @cuts, length($bytes) + pick(0 .. 6, int rand $size) if rand() < $odds;
        $bytes .= message('d', substr $text, $at, $size);
        $bytes .= message(pick('H', 'S'), '') if rand() < $odds / 9;    # a COPY ignores these
    }
    return ($bytes, sort { $a <=> $b } @cuts);
}

my %interruptions = (
    cancel => sub {
        my $other = connect_to_gateway();
        syswrite $other, pack('NNN', 12 + length $key, 80877102, $backend) . $key;
        sysread $other, my $nothing, 1;
    },
    terminate => sub { kill TERM => $backend },
    vanish => sub { close $socket },
);
my %outcomes = (fail => '57014', cancel => '57014', 'bad row' => '22P02', terminate => '57P01');
my @endings = (qw(done done done fail cancel terminate vanish), 'bad row');

log_in();
for my $round (1 .. $rounds) {
    my $ending = $endings[$round % @endings];
    my $table = pick('lines', 'heap_lines');
    my $is_slow = rand() < 0.4;
    my $filler = md5_hex($round) x 30;
    my @rows = map { "$_\t" . substr($filler, rand 32, rand 900) . "\n" } 1 .. ($is_slow ? 16000 : pick(1, 30, 3000));
    my $text = join '', @rows;
    $rows[rand @rows] = "x\ty\n" if $ending eq 'bad row';
    my ($bytes, @cuts) = frame(join '', @rows);
    my $end = $interruptions{$ending} ? int rand length $bytes : length $bytes;

    print "$round: $ending, $table, ", length $bytes, ' bytes in ', @cuts + 1, ' writes', $is_slow ? ", slowly\n" : "\n";
    expect(ask("TRUNCATE $table"), '');
    put(message('Q', "COPY $table FROM STDIN\0"));
    expect(answers_until('G'), '');
    kill STOP => $backend if $is_slow;
    my $at = 0;
    for my $cut ((grep { $_ < $end } @cuts), $end) {
        put(substr $bytes, $at, $cut - $at);
        select undef, undef, undef, 0.0003;
        $at = $cut;
    }
    $interruptions{$ending}->() if $interruptions{$ending};
    kill CONT => $backend;
    put(substr($bytes, $end) . ($ending eq 'fail' ? message('f', "no\0") : message('c', ''))) if $ending ne 'vanish';

    # After an error the server answers each stray Sync, so a query of ours marks the end.
    if ($ending ne 'vanish') {
        put(message('Q', "SEL 'over'\0"));
        my $over = $ending eq 'terminate' ? '' : ' over';
        expect(answers_until('D'), ($outcomes{$ending} // 'COPY ' . @rows) . $over);
        answers_until('Z');
    }
    log_in() if $ending eq 'vanish' || $ending eq 'terminate';
    expect(ask("BEGIN; LOCK $table; COMMIT"), '');
    expect(ask("SEL md5(coalesce(string_agg(n || chr(9) || line || chr(10), '' ORDER BY n), '')) FROM $table"),
           md5_hex($ending eq 'done' ? $text : ''));
}
