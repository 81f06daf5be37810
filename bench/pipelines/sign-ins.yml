description: an identity provider's JSON events, as ECS fields
processors:
  - json:
      field: message
      target_field: idp
  - rename:
      field: message
      target_field: event.original
  - script:
      description: Takes out nulls, and the objects and lists that are left empty.
      source: |
        boolean isEmpty(def value) {
          if (value instanceof Map) {
            value.values().removeIf(member -> isEmpty(member));
            return value.isEmpty();
          }
          if (value instanceof List) {
            value.removeIf(element -> isEmpty(element));
            return value.isEmpty();
          }
          return value == null;
        }
        isEmpty(ctx.idp);
  - date:
      field: idp.published
      formats: [ISO8601]
  - rename: {field: idp.uuid, target_field: event.id}
  - rename: {field: idp.eventType, target_field: event.action}
  - rename: {field: idp.displayMessage, target_field: message, ignore_missing: true}
  - rename: {field: idp.outcome.reason, target_field: event.reason, ignore_missing: true}
  - rename: {field: idp.actor.id, target_field: user.id}
  - rename: {field: idp.actor.displayName, target_field: user.full_name}
  - rename: {field: idp.actor.alternateId, target_field: user.email}
  - rename: {field: idp.transaction.id, target_field: transaction.id, ignore_missing: true}
  - lowercase: {field: idp.outcome.result, target_field: event.outcome}
  - lowercase: {field: idp.severity, target_field: log.level}
  - dissect:
      field: user.email
      pattern: "%{user.name}@%{user.domain}"
  - convert:
      field: idp.client.ipAddress
      target_field: source.ip
      type: ip
  - convert:
      field: idp.debugContext.debugData.threatSuspected
      type: boolean
      ignore_missing: true
  - geoip:
      field: source.ip
      target_field: source.geo
  - user_agent:
      field: idp.client.userAgent.rawUserAgent
      ignore_missing: true
  - script:
      params:
        user.session.start: {category: [authentication, session], type: [start]}
        user.session.end: {category: [session], type: [end]}
        user.authentication.sso: {category: [authentication], type: [info]}
        group.user_membership.add: {category: [iam], type: [group, change]}
      source: |
        ctx.event.kind = 'event';
        params.getOrDefault(ctx.event.action, [:])
            .forEach((name, values) -> ctx.event[name] = new ArrayList(values));
  - append:
      field: related.user
      value: "{{{user.name}}}"
  - foreach:
      field: idp.target
      ignore_missing: true
      processor:
        gsub:
          field: _ingest._value.alternateId
          target_field: _ingest._value.name
          pattern: "@.*"
          replacement: ""
  - script:
      if: ctx.idp.target != null
      source: |
        ctx.related.user = Stream.concat(ctx.related.user.stream(),
                                         ctx.idp.target.stream().map(target -> target.name))
            .distinct().collect(Collectors.toList());
  - foreach:
      field: idp.request.ipChain
      ignore_missing: true
      processor:
        append:
          field: related.ip
          value: "{{{_ingest._value.ip}}}"
          allow_duplicates: false
  - append:
      if: ctx.event.outcome == 'failure' && ctx.event.category?.contains('authentication') == true
      field: tags
      value: failed-sign-in
  - remove:
      field: [idp.published, idp.actor, idp.outcome, idp.severity, idp.request, idp.version,
              idp.client.userAgent, idp.client.ipAddress]
      ignore_missing: true
on_failure:
  - set:
      field: error.message
      value: "{{{_ingest.on_failure_message}}}"
