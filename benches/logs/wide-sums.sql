SELECT sum(count_21) AS s21, sum(count_22) AS s22, sum(count_23) AS s23, sum(count_24) AS s24,
  sum(count_26) AS s26, sum(count_27) AS s27, sum(count_28) AS s28, sum(count_29) AS s29,
  sum(count_31) AS s31, sum(count_32) AS s32, sum(count_33) AS s33, sum(count_34) AS s34,
  sum(count_36) AS s36, sum(count_37) AS s37, sum(count_38) AS s38, sum(count_39) AS s39,
  sum(count_41) AS s41, sum(count_42) AS s42, sum(count_43) AS s43, sum(count_44) AS s44,
  sum(count_46) AS s46, sum(count_47) AS s47, sum(count_48) AS s48, sum(count_49) AS s49,
  sum(count_51) AS s51, sum(count_52) AS s52, sum(count_53) AS s53, sum(count_54) AS s54,
  sum(count_56) AS s56, sum(count_57) AS s57, sum(count_58) AS s58, sum(count_59) AS s59
FROM requests
