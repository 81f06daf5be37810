description: a firewall's key=value lines, as ECS fields
processors:
  - rename:
      field: message
      target_field: event.original
  - grok:
      field: event.original
      patterns:
        - '^<%{NONNEGINT:log.syslog.priority:int}>%{GREEDYDATA:pairs}$'
  - kv:
      field: pairs
      target_field: firewall
      field_split: ' (?=[a-z_]+=)'
      value_split: '='
      trim_value: '"'
  - set:
      field: local_time
      value: "{{{firewall.date}}}T{{{firewall.time}}}{{{firewall.tz}}}"
  - date:
      field: local_time
      formats: ["yyyy-MM-dd'T'HH:mm:ssZ"]
  - script:
      description: Moves the plain fields, and reads the counts.
      params:
        texts:
          devname: observer.name
          devid: observer.serial_number
          logid: event.code
          action: event.action
          level: log.level
          srcip: source.ip
          dstip: destination.ip
          transip: source.nat.ip
          policyid: rule.id
          poluuid: rule.uuid
          user: user.name
          hostname: url.domain
        counts:
          srcport: source.port
          dstport: destination.port
          transport: source.nat.port
          sentbyte: source.bytes
          rcvdbyte: destination.bytes
          sentpkt: source.packets
          rcvdpkt: destination.packets
      source: |
        void put(Map root, String path, def value) {
          String[] names = path.splitOnToken('.');
          Map parent = root;
          for (int i = 0; i < names.length - 1; i++) {
            parent = parent.computeIfAbsent(names[i], name -> new HashMap());
          }
          parent[names[names.length - 1]] = value;
        }
        for (def move : params.texts.entrySet()) {
          def value = ctx.firewall.remove(move.getKey());
          if (value != null) {
            put(ctx, move.getValue(), value);
          }
        }
        for (def move : params.counts.entrySet()) {
          def value = ctx.firewall.remove(move.getKey());
          if (value != null) {
            put(ctx, move.getValue(), Long.parseLong(value));
          }
        }
  - script:
      params:
        transports: {"1": icmp, "6": tcp, "17": udp}
      source: |
        ctx.network = ['iana_number': ctx.firewall.proto,
                       'transport': params.transports[ctx.firewall.proto],
                       'bytes': ctx.source.bytes + ctx.destination.bytes];
        ctx.log.syslog.facility = ['code': ctx.log.syslog.priority >> 3];
        if (ctx.firewall.duration != null) {
          ctx.event.duration = Long.parseLong(ctx.firewall.duration) * 1000000000L;
        }
  - lowercase:
      field: firewall.service
      target_field: network.protocol
      ignore_missing: true
  - set:
      if: ctx.firewall.srcintfrole == 'lan' && ctx.firewall.dstintfrole == 'wan'
      field: network.direction
      value: outbound
  - urldecode:
      field: firewall.url
      target_field: url.path
      ignore_missing: true
  - rename:
      field: firewall.msg
      target_field: message
      ignore_missing: true
  - append:
      field: event.category
      value: network
  - append:
      if: "['deny', 'blocked'].contains(ctx.event.action)"
      field: event.type
      value: denied
  - append:
      if: ctx.firewall.type == 'traffic'
      field: event.type
      value: connection
  - geoip:
      field: destination.ip
      target_field: destination.geo
  - geoip:
      field: destination.ip
      target_field: destination.as
      database_file: GeoLite2-ASN.mmdb
      properties: [asn, organization_name]
  - append:
      field: related.ip
      value: ["{{{source.ip}}}", "{{{destination.ip}}}"]
      allow_duplicates: false
  - remove:
      field: [pairs, local_time, firewall.date, firewall.time, firewall.tz, firewall.eventtime,
              firewall.proto, firewall.duration, firewall.service, firewall.url]
      ignore_missing: true
on_failure:
  - set:
      field: error.message
      value: "{{{_ingest.on_failure_message}}}"
